kind: features
path: null # CSV or xlsx; left out, scikit-learn's diabetes data
target: null # the last column
drop: null
keep: null
categorical: null
criterion: bic # aic, adjusted_r2, or cv with model, folds and scoring
max_features: null
