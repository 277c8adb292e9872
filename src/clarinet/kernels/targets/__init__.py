"""What differs between devices and drivers: profiles, dot products and shims."""
