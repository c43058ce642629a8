# Parents come from the top share alone.
name: truncation
top: null
