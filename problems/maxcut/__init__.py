"""Max-cut: split a graph's nodes in two so that the edges between the sides weigh the most."""
