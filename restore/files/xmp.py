"""Choosing what an XMP packet keeps: what describes the photo, and not the file or its edits."""

import re
from xml.dom import minidom

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
WRAPPER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n{}\n<?xpacket end="w"?>'
ADOBE, IPTC = "http://ns.adobe.com/", "http://iptc.org/std/"
DESCRIPTIVE = {
    "http://purl.org/dc/elements/1.1/": "(?!format|coverage).*",
    f"{ADOBE}xap/1.0/": "CreateDate|ModifyDate|Rating|Label",
    f"{ADOBE}xap/1.0/rights/": ".*",
    f"{ADOBE}photoshop/1.0/": "DateCreated|Credit|Headline|Source|Instructions|CaptionWriter",
    f"{ADOBE}tiff/1.0/": "Make|Model|Artist|Copyright|ImageDescription|DateTime",
    f"{ADOBE}exif/1.0/": "DateTime.*|UserComment|Exposure.*|FNumber|FocalLength.*|ISOSpeedRatings",
    f"{ADOBE}exif/1.0/aux/": "Lens(?!Serial).*",
    "http://cipa.jp/exif/1.0/": "Lens(?!Serial).*",
    "http://creativecommons.org/ns#": ".*",
    f"{IPTC}Iptc4xmpCore/1.0/xmlns/": ".*Accessibility",
    f"{IPTC}Iptc4xmpExt/2008-02-29/": "DigitalSourceType",
}
LOCATION = {
    "http://purl.org/dc/elements/1.1/": "coverage",
    f"{ADOBE}exif/1.0/": "GPS.*",
    f"{ADOBE}photoshop/1.0/": "City|State|Country",
    f"{IPTC}Iptc4xmpCore/1.0/xmlns/": "Location|CountryCode",
    f"{IPTC}Iptc4xmpExt/2008-02-29/": "Location.*",
}
"""Patterns of property names, by namespace."""


def descriptive_xmp(packet: bytes, location: bool) -> bytes | None:
    """The packet with only the listed properties, or None if it has none. Raises if it is broken."""
    tables = (DESCRIPTIVE, LOCATION) if location else (DESCRIPTIVE,)

    def listed(node: minidom.Node) -> bool:
        patterns = (table.get(node.namespaceURI or "") for table in tables)
        return any(re.fullmatch(pattern, node.localName or "") for pattern in patterns if pattern)

    document = minidom.parseString(packet.strip(b"\0 \r\n"))
    if document.doctype:
        raise ValueError("XMP has no document type.")
    root, kept = document.getElementsByTagNameNS(RDF, "RDF")[0], 0
    for subject in root.childNodes:
        if not isinstance(subject, minidom.Element):
            continue
        for attribute in list(subject.attributes.values()):
            if listed(attribute):
                kept += 1
            elif attribute.prefix != "xmlns" and attribute.name not in ("xmlns", "rdf:about"):
                subject.removeAttribute(attribute.name)
        subject.childNodes[:] = list(filter(listed, subject.childNodes))
        kept += len(subject.childNodes)
    assert document.documentElement is not None
    return WRAPPER.format(document.documentElement.toxml()).encode() if kept else None
