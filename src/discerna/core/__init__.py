"""The dataset, base estimators, options, errors and events that all other packages use."""
