"""From spectrograms to patterns and call types (Kohlsdorf, Herzing and Starner, sections 3.1 and 3.2)."""
