"""The window in which a person steers a registration: landmarks, pins, joins and masks."""
