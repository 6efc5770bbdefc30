"""Plots, widgets and pages."""
