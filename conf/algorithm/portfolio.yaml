# The methods that suit the space and the budget, side by side.
name: portfolio
