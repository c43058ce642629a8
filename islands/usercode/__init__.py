"""The user's own code: loading it, and checking its operators."""
