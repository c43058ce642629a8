# Island 0 exchanges with all the others.
topology: star
