"""What programs call: it wires the other folders together, and runs no SQL."""
