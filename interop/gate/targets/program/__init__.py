"""Someone's program as a target. The probe is loaded into it, and times its frames and its calls."""
