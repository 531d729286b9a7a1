"""The network, the device that it runs on, and the keypoints and matches that it gives."""
