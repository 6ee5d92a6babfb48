"""Regular expressions for what programs and people write that is no prose: addresses, paths, commands and the like.

They are for the `regex` module in verbose mode, where a space must be written `[ ]`. Every repetition is bounded or
anchored, so matching takes linear time. The arguments of format strings are in `format_strings`.
"""

from string import Template

from tolmach.ml.translation.passages import OBJECT_CHAR

_PARTS: dict[str, str] = {"code": OBJECT_CHAR}


def _define(name: str, pattern: str) -> str:
    """Return the pattern with each `${part}` filled in, and let later ones use it as `${name}`."""
    _PARTS[name] = f"(?:{Template(pattern).safe_substitute(_PARTS)}\n)"
    return _PARTS[name]


# Scripts that put no space around an address. They may be in its path, but end its host.
_PARTS["unspaced"] = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}"
_PARTS["not_in_url"] = r"""\s<>"“”„«»()\[\]\ufffc\u3000-\u303f\uff00-\uffef"""
_define("letter", r"[^\W${unspaced}] | -")  # of a name
_define("after_break", r"(?<= \\[nrt] )")  # whose letter is no part of a word
_define("start", r"(?<! [^\W${unspaced}] | [-./\\] ) | ${after_break}")  # of a word that does not continue another

_define("host", r"\[ [0-9a-f:]{2,45} \] | [^${not_in_url}${unspaced}/]")
_define("url_path", r"/ (?: [^${not_in_url}] | [(\[] [^${not_in_url}]{0,200} [)\]] )*")
ADDRESS = _define(
    "address",
    r"""
    (?: (?<![A-Za-z0-9]) | ${after_break} )
      (?i: (?: [a-z][a-z0-9+]{1,15}:// | mailto: | www\. ) (?: ${host}+ ${url_path}? | ${url_path} ) )
      (?<![.,;:!?'’…])
    | (?: (?<! ${letter} | [.+] ) | ${after_break} )
      (?: ${letter} | [.+] ){1,64} @ ${letter}{1,63} (?: \. ${letter}{1,63} ){1,8}
    """,
)

_define("file", r"(?: ${letter} | [.*+~@] ){1,100}+")
_define("last_file", r"(?: ${letter} | [.*+~@] ){0,100} (?<!\.)")
_define("windows_root", r"${start} [A-Za-z]: | ${start} \.{1,2} | %\w{1,40}% | (?<![\w\\]) \\")
_define(
    "windows_folder", r"(?: ${letter} | [.$()] ){1,60}+ (?: [ ][A-Z(] (?: ${letter} | [.()] ){0,30}+ ){0,3} \\{1,2}"
)
_define("usual_folder", "app|assets|bin|build|dist|docs|etc|home|lib|origin|path|refs|src|tests|tmp|usr|var")
PATH = _define(
    "path",
    r"""
    ${windows_root} \\{1,2} ${windows_folder}{0,30} ${last_file}
    # A relative one has a backslash that is no escape, or begins with a usual folder.
    | ${start} (?= [\w.\\-]{1,200}? \\ (?! [ntr\\] | u[0-9a-fA-F]{4} ) \w | ${usual_folder} \\ [\w\\-]{1,200} \.\w )
      [\w.-]{1,60}+ (?: \\ [\w.*-]{1,60} ){1,30} (?<!\.)
    | ${start} (?<![)\]>%${code}]) (?: ~ | \.{1,2} | \$\w{1,40} )? / (?: ${file} / ){0,30} ${last_file} (?<!\s/|^/)
    # A relative one differs from `and/or` by an ending, a final slash, a usual folder, or a part that is no word.
    | ${start} (?=[\w.-]{1,60}[A-Za-z]) (?: ${file} / ){1,30}
      (?: (?: ${letter} | [.*] ){0,100} \.\w{1,8} | (?![\w*-]) )
    | ${start}
      (?: \.\w{1,40} | ${usual_folder} | (?= [a-z/]{1,60} (?:\d|[_.]\w) | \w+/\w+/\w+/\w+/ ) [a-z][a-z0-9_.-]{1,40}+ )
      (?: / (?: ${letter} | [.*] ){1,100} ){1,30} (?<!\.)
    """,
)

_define(
    "value",
    r"""
    (?: [\w%/:+*@|${code}-] | [.,](?=\w)
      | \( [^\s()]{1,80} \) | \[ [^\s\[\]]{1,80} \] | \{ [^\s{}]{1,80} \} | < [^\s<>]{1,40} >
    ){0,100} (?<!:)
    """,
)
_define(
    "option",
    r"""
    (?: (?<![\w)\]${code}-] | \w\. | \p{Ll}{4}/ (?=-\p{Ll}{2}) ) | ${after_break} )
    (?: -- (?:\[no-\])? [A-Za-z0-9] [\w-]{0,60}
      | --? (?=%[sc])
      # Neither the second half of `Eingang und -ausgang`, nor a list's dash without its space.
      | (?! (?<= \b(?: und|oder|sowie|bzw\. | \p{Lu}\p{Ll}{2,30}, ) [ ] ) -\p{Ll}{3} | (?<=^|\n) -\p{Lu}\p{Ll} )
        -[A-Za-z] (?: [A-Za-z0-9] | -(?=\w) ){0,40}+ (?!\w)
    )
    (?: \[= ${value} \] | = ${value} )?
    """,
)
_define("metavariable", r"[A-Z][A-Z0-9_-]{0,30}+ (?!\w) (?:\.\.\.)?")
_define("brackets", r"\[ (?: [^\[\]\n] | \[ (?: [^\[\]\n] | \[ [^\[\]\n]{0,80} \] ){0,120}+ \] ){1,200}+ \]")
_define(
    "optional_arguments",  # as a command's synopsis gives them
    r"""
    (?= \[ [^\]\n]{0,40}? (?: (?<!\w)--?[\w\[\]] | \b[A-Z]{2} | ${code} | \| | \[ [^\w\s] \] ) )
    (?! \[ [^\]\n]{0,200}? (?<![\w-]) \p{L}{1,40} [:,]? [ ] \p{L} )  # two words in a row are prose
    ${brackets} (?:\.\.\.)? (?: [ ] ${metavariable} ){0,5}
    """,
)
_define("program", r"[a-z][\w-]{0,30}+ (?: [ ] [a-z][\w-]{0,30}+ ){0,2}")
KNOWN_PROGRAMS = frozenset("apt apt-get chmod docker git kubectl npm pip ssh sudo systemctl".split())
_define("known_program", "|".join(sorted(KNOWN_PROGRAMS)))
_define(
    "subcommand",
    """add|am|apply|bisect|build|checkout|clone|commit|diff|exec|fetch|init|install|log|merge|pull|push|rebase|reset
    |restore|revert|rm|run|start|stash|status|stop|uninstall|update|upgrade""",
)
_define("line_start", r"(?:^|\n) [ \t]{0,40}")
_define("choice", r"\( [^()|\n]{1,100} \| [^()\n]{1,200} \)")
_define("synopsis_part", r"(?: ${brackets} | ${choice} | ${option} | ${code} | ${metavariable} | [-|.:/=] )++")
_define(
    "listed_option", r"(?: ${option} | -\d (?= ,[ ]- | [ ]${metavariable} ) ) (?: [ ] ${metavariable} | ${brackets} )?"
)
COMMAND = _define(
    "command",
    r"""
    ```? [^`\n]{1,200} ```? | ` [^`\n]{1,200} ` (?!\w)
    # A synopsis, which has a choice or more than one argument, and no prose after them.
    | (?=[a-z]) (?<= ${line_start} | :[ ]{1,4} ) ${program}
      (?= [^\n]{0,200}? (?: (?<!\w)--?\w | ${code} | \]\.\.\. ) | (?<= (?: [Uu]sage: | \bgit ) [^\n]{1,100} ) )
      (?= [^\n]{0,200}? (?: ${optional_arguments} | ${choice} | ${code} [ ] - | ${option} [ ] ${code} ) )
      (?: [ ] ${synopsis_part} ){1,30}+ (?= \n | $ | [ ]{2} )
    # That of a known program, in which a subcommand may follow the options.
    | (?=[a-z]) (?<= ${line_start} | :[ ]{1,4} ) ${known_program} (?: [ ] [a-z][\w-]{0,30}+ )?
      [ ] ${optional_arguments} [ ] ${program} (?: [ ] ${synopsis_part} ){0,30}+ (?= \n | $ )
    # The first column of a list of options.
    | (?=-) (?<= ${line_start} ) ${listed_option} (?: ,[ ] ${listed_option} ){0,5} (?= \n | $ | [ ]{2} | \t )
    # A command in quotes, which shows itself by its program, an option or an argument.
    | (?<= (?<!\w) ['"`‘“„] ) (?: ${known_program} [ ] | ${program} [ ] (?: --?[a-zA-Z] | ${code} ) )
      [^'"`’“”\n]{0,120} (?=['"’“”])
    | ${start} (?: ${known_program} [ ] ${subcommand} | git (?: -[a-z]{2,30} ){1,4} ) (?![\w-])
    | %% \( [\w:=,-]{1,60} \)  # a directive that a printf format only mentions
    | (?<= (?<!\w) ['"`‘“„«] ) [^\w\s'"`%{${code}]{1,3} (?=['"’“”»])  # a sign that is quoted
    | ${optional_arguments}
    | ${option}
    """,
)

IDENTIFIER = _define(
    "identifier",
    r"""
    ${start} (?:
        [A-Za-z_] [\w.:]{0,80}+ \( (?:\d[a-z]?)? \)  # open(), ls(1)
      | [A-Za-z_] [\w.-]{0,60}+ = (?=\S) ${value}  # key=value
      | [A-Za-z_] \w{0,60}+ (?: :: \w{1,60} | -> [a-z_]\w{0,60} ){1,10}  # std::vector
      # core.editor and main.c, but no abbreviation, and no full stop that lacks its space
      | (?=[\w-]{0,60}[A-Za-z])
        (?: [A-Za-z0-9_-]{2,60}+ (?: \. (?: [a-z_][\w-]{1,60} | ${code} ) ){1,10} | [\w-]{3,60}+ \.[a-z] (?![\w.]) )
        (?: \.\w{1,60} ){0,10}
      | [A-Z0-9_]{2,60}+ \. [A-Z]{2,4}\b (?!\.\w)  # README.TXT
      | [A-Z]\w{1,60}+ (?: \.[A-Z]\w{1,60} ){2,10}  # System.IO.File
      | _{0,2} [A-Za-z0-9]{1,60}+ (?: _{1,2} [A-Za-z0-9]{1,60} ){1,20} _{0,2} | __[A-Za-z]\w{0,60}  # user_id
      | [a-z]{2,40}+ (?: [A-Z][a-z0-9]{0,40} ){1,10} \b  # userId
      | Content-(?:Type|Length|Encoding|Disposition) | User-Agent | X (?: -[A-Z]\w{1,30} ){2,5}  # HTTP's headers
      | 0x (?: [0-9a-fA-F]{1,64} \b | (?=%) )
      | (?=[a-f-]{0,40}\d) (?=[\d-]{0,40}[a-f]) [0-9a-f]{7,64} (?: -[0-9a-f]{4,12} ){0,4} \b  # a hash or a UUID
      | v\d{1,4} (?: \.\d{1,4} ){1,3} \b
      | (?: Ctrl|Alt|Shift|Cmd|Strg|Super|Meta ) (?: \+\w{1,12} ){1,4}
      | (?: (?: yyyy|YYYY|yy|MM?M?|dd?|DD|HH?|hh?|mm|ss ) [-./:] ){1,2} (?: yyyy|YYYY|yy|MM|dd|DD|mm|ss ) \b
    )
    | (?<![^\s('"`“„‘]) \*? \.[A-Za-z]\w{0,60} (?: [.-]\w{1,60} ){0,10}  # .gitignore, *.po, .NET
    | (?<= %s | [}${code}] ) \.[a-z]\w{0,20}  # the ending of a file's name in an argument
    | (?<![\w&\#@]) [@\#] [A-Za-z]\w{0,60}
    | (?<!\w) \[ [a-z][a-z0-9_./]{1,40} \] (?!\()  # a shortcode
    """,
)

KEYWORD = _define("keyword", r"(?<= (?<!\w) ['`] ) [a-z][a-z0-9-]{0,30} (?= ' (?!\w) )")
BREAK = _define(
    "break",
    r"""
    (?: \\[nrt] )+
    # A bar parts the cells of a table, and the forms of a plural. Laravel's may begin with their numbers.
    | (?<! \| | [(\[] [^()\[\]\n]{1,100} ) \| (?!\|)
      (?: [\[\]] \d{1,9},(?:\d{1,9}|\*|Inf) [\[\]] | \{\d{1,9}\} (?=[ ]\p{Lu}) )?
    | (?<= \p{L}{2}[.!?] ) (?: \[\d{1,3}\] | [¹²³⁰-⁹] ){1,5} (?!\S)  # a footnote's mark after its sentence
    """,
)
ESCAPE = _define(
    "escape",
    r"""
    \\ (?: u[0-9a-fA-F]{4} | U[0-9a-fA-F]{8} | x[0-9a-fA-F]{2} | [0-7]{1,3} | [A-Za-z]{2,30}(?=\{) | [!-~] )
    | [{}]  # doubled, it is an escape, and alone it may be another program's syntax
    | & (?: [a-zA-Z]{2,30} | \#\d{1,7} | \#x[0-9a-fA-F]{1,6} ) ;
    """,
)
EMOJI = _define(
    "emoji",
    r"""
    (?: (?: \p{Extended_Pictographic} (?<![©®™]) | \p{Regional_Indicator} | [0-9\#*] \ufe0f? \u20e3 )
        [\ufe0f\u200d\p{Emoji_Modifier}\U000e0020-\U000e007f]*
    )+
    """,
)
SYMBOL = _define(
    "symbol",
    r"""
    ${emoji}
    | (?: \x1b | \\(?:033|e|x1[bB]) ) \[ [\d;]{0,20} [a-zA-Z]  # a terminal's colour
    | \\u2026
    | \( [&_] [A-Za-z0-9] \)  # an accelerator as Chinese and Japanese write it
    | [\x00-\x08\x0e-\x1b\x7f\ufdd0-\ufdef\ufffd]  # among them those that mean something to the pipeline
    """,
)
