CI_PACKAGES += tmux
