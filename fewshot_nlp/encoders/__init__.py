"""Items to features: what the encoders of every modality share."""
