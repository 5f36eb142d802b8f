"""What can be measured. Each kind keeps to contract.py, which is all that the sampler knows of it."""
