"""What each node costs on a device, from a profile or an estimate."""
