"""The panel in which an expert corrects a result folder."""
