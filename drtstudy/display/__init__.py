"""What plots, reports and MLflow show alike: numbers, names and colours."""
