"""Reading tables and text as people save them."""
