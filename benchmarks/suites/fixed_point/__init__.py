"""uint8 images and crops."""
