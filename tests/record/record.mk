CI_PACKAGES += nodejs default-jdk-headless mono-mcs curl

# The tests of crowds at their full size, which takes a quiet machine and 20,000 descriptors.
.PHONY: check-scale
check-scale:
	@PTK_FULL_SCALE=1 $(MAKE) --no-print-directory check TESTS=tests/record/test_crowds.py
