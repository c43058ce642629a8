"""What operators run on: compiling, random streams, saved state and errors."""
