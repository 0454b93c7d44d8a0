"""Read the text and links of an HTML part, and judge which of them a recipient sees.

`markup` parses the part into events. `sheet` and `selectors` read its style sheets, and `styles`,
`properties` and `values` read each style. `cascade` and `look` work out what they do to each
element's text, and `page` puts the text together."""
