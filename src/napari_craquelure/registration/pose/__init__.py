"""The first stage: a rough alignment from no hint at all, or a refusal."""
