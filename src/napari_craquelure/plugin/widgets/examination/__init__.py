"""The Examination dock."""
