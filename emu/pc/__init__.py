"""The PC around the CPU: devices, BIOS and DOS. Nothing here draws or prints."""
