"""Wavelets, the spatial pooler and species classifiers (Main and Thornton)."""
