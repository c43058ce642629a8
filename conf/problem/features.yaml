kind: features
path: null # CSV or xlsx; left out, scikit-learn's diabetes data
target: null # the last column
drop: null
keep: null
categorical: null
criterion: null # bic, ebic, aic, adjusted_r2 or cv; left out, bic or, for many predictors, ebic
max_features: null
