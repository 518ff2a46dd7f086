"""The methods and the settings that a study chose, as scikit-learn estimators."""
