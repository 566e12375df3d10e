"""The fault study: real tables, everyday faults planted in them, and the monitors that look for those."""
