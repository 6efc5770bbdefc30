"""Rules, and statistics between contexts (Kohlsdorf, Herzing and Starner, sections 3.3 and 4)."""
