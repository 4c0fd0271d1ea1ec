CI_PACKAGES += strace
