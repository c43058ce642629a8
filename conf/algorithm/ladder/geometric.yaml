# Fixed rungs, in equal ratios from hot to cold.
name: geometric
cooling: null
