"""The loops of the forecaster."""
