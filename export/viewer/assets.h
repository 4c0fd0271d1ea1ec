/* The viewer's scripts, style sheets and markup, which the build embeds. */
#pragma once

extern const char viewer_svg_script[], viewer_svg_style[];
extern const char viewer_page_script[], viewer_page_style[], viewer_page_body[];
