"""Conversations to training data: labels, the validation split, windows, samplers and augmentation."""
