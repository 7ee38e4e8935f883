"""The image modality. It imports the engine; the engine finds it through an entry point."""
