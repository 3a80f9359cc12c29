"""Reference implementations, random inputs and other helpers of the tests."""
