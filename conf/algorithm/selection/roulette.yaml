# Chances in proportion to fitness.
name: roulette
