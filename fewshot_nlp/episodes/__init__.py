"""Episodes, pools and splits. Nothing here knows the modality."""
