LIBRARIES += traceevent/event-parse.h:libtraceevent-dev:libtraceevent-devel
CORE_LIBS += -ltraceevent
CI_PACKAGES += fio sysstat
