"""Ordinary writing that holds characters which are not drawn."""

EMOJI = [
    "\u2764\ufe0f",
    "\u2b50\ufe0f",
    "\u21a9\ufe0e",
    "1\ufe0f\u20e3",
    "#\ufe0f\u20e3",
    "\U0001f1eb\U0001f1f7",
    "\U0001f468\u200d\U0001f469\u200d\U0001f467",
    "\U0001f469\U0001f3fd\u200d\U0001f4bb",
    "\U0001f3f3\ufe0f\u200d\u26a7\ufe0f",
    "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
]
SCRIPTS = [
    "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645",  # Persian
    "\u0915\u094d\u200d\u0937",  # Hindi
    "\u09b0\u200d\u09cd\u09af",  # Bengali
    "\u0d05\u0d35\u0d28\u0d4d\u200d",  # Malayalam
    "\u5c71\u7530\u3000\u592a\u90ce",  # Japanese
    "\u043f\u0440\u0438\u0432\u0435\u0442",  # Russian
]
PROSE = [
    "Il dit\xa0: \xab\u202fbonjour\u202f\xbb, 10\u2009000\xa0fois\u202f!",
    "\u3000\u543e\u8f29\u306f\u732b\u3067\u3042\u308b\u3002",
    "\u0647\u0646\u0631\u200c\u067e\u06cc\u0634\u0647",
    "API\u200c\u0647\u0627",
    "\u05e9\u05dc\u05d5\u05dd!\u200f",
    "C++\u200e \u05e9\u05e4\u05d4",
    "\u0e20\u0e32\u0e29\u0e32\u200b\u0e44\u0e17\u0e22",
    "\u845b\U000e0100\u57ce",
    "\u182d\u180b\u1820",
]
"""Ordinary only in a document."""
IGNORABLE = (
    "\xad\u034f\u061c\u115f\u180e\u200b\u200c\u200d\u200e\u202e\u2060\u2066\ufe00\ufe0e\ufe0f\ufeff\U000e0041"
)
