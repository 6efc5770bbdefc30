"""The method of Kohlsdorf, Herzing and Starner: patch features, a forest, DTW and hidden Markov models."""
