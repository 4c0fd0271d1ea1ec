# `ptk top` loads ncursesw on first need, so only its header matters to the build.
LIBRARIES += curses.h:libncurses-dev:ncurses-devel
