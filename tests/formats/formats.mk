CI_PACKAGES += golang-go python3-jsonschema
