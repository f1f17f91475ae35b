"""The words that the matcher must understand, in each language that it knows.

The matcher's rules are written for English. Every other language has a glossary that gives the English word
for its days, months, negations and grammar words, so the same rules apply to it.
"""

import functools
import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from text_to_num import alpha2digit

LanguageCode = Literal["en", "es", "fr", "de", "pt"]

WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
MONTHS = "january february march april may june july august september october november december".split()


def folded(word: str) -> str:
    """In lower case and without accents, since people and recognisers often leave accents out."""
    return "".join(c for c in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(c))


@dataclass(frozen=True, eq=False)
class Language:
    code: LanguageCode
    voice: str  # the caller's, unless the scenario names another
    participle: str  # a pattern for words such as "booked", which claim that something has been done
    weekdays: str = ""
    months: str = ""
    negations: str = ""  # entries like those of `grammar`
    grammar: str = ""  # entries such as "the=el,la": an English word, and the words that stand for it
    idioms: str = "(?!)"  # a pattern for phrases that hold a negation and do not negate anything
    rewrites: tuple[tuple[str, str], ...] = ()  # patterns and replacements, applied before numbers are read
    business: str = ""  # a pattern for what callers phone about, such as "appointment", without accents

    @functools.cached_property
    def glossary(self) -> dict[str, str]:
        calendar = zip(f"{self.weekdays} {self.months}".split(), WEEKDAYS + MONTHS, strict=False)
        return {folded(word): english for word, english in calendar} | _entries(
            f"{self.negations} {self.grammar}"
        )


def _entries(text: str) -> dict[str, str]:
    entries = (entry.split("=") for entry in text.split())
    return {folded(word): english for english, words in entries for word in words.split(",")}


_ALL = [
    Language(
        "en",
        "en_US-ljspeech-medium",
        r"\w{2,}[^e]ed|agreed|guaranteed|sent|done|made|paid|set|went|ready|complete|successful",
        idioms=r"(?:no|not a) (?:problem|worries|trouble)|not (?:to )?(?:worry|forget|hesitate|mistaken|only)"
        r"|no later|(?:if|why|or) not(?=,| you\b| it\b| the\b)",
    ),
    Language(
        "es",
        "es_ES-davefx-medium",
        r"\w{2,}[ai]d[oa]s?|hech[oa]|list[oa]",
        "lunes martes miércoles jueves viernes sábado domingo",
        "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
        "not=nunca,jamás,tampoco,ni,ningún,ninguno,ninguna,nada,nadie without=sin failed=falló,imposible",
        """the=el,la,los,las a=un,una of=de,del to=al at=a in=en for=para,por with=con from=desde and=y or=o
        but=pero,sino,aunque because=porque,pues if=si,cuando until=hasta except=excepto,salvo that=que
        is=es,está,están,son,queda was=fue,era has=ha,han,he,hemos been=sido be=ser,será i=yo we=nosotros
        you=usted your=su,sus,tu today=hoy tomorrow=mañana yesterday=ayer sorry=perdón,disculpe
        mean=digo maybe=quizá,quizás tried=intenté,intentado cancelled=cancelada,cancelado thanks=gracias
        mister=sr,señor missus=sra,señora dr=doctor,doctora,dra before=antes after=después""",
        r"no (?:hay (?:ningún )?problema|se preocupe|olvide|dude)|sin problemas?|de nada",
        (
            (r"\bsetiembre\b", "septiembre"),
            (r"(?<=\bla )mañana\b", "mañanas"),  # "la mañana" is the morning, and not tomorrow
            (r"\bsí\b", "yes"),  # without its accent it would be "if"
            (r"(?<!y )\b(?:uno|primero(?= de))\b", "1"),
            (r"\bcero\b(?! coma)", "0"),
        ),
        "cita|reserva|consulta|visita|turno|mesa|pedido|pago|reembolso|receta|solicitud|cambio|mensaje|cuenta",
    ),
    Language(
        "fr",
        "fr_FR-siwis-medium",
        r"\w{3,}ée?s?|prise?|faite?|prête?",
        "lundi mardi mercredi jeudi vendredi samedi dimanche",
        "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
        "not=ne,pas,jamais,aucun,aucune,rien,ni no=non without=sans failed=échoué,échec",
        """the=le,la,les,l a=un,une of=de,du,des,d to=au at=à in=en,dans for=pour with=avec from=depuis and=et
        or=ou but=mais because=car,parce,puisque if=si,quand,lorsque until=jusqu except=sauf that=que,qu
        is=est,sont was=était has=ai,avons,ont been=été be=être,sera i=je,j we=nous he=il she=elle it=c,ce
        you=vous your=votre,vos today=aujourdhui tomorrow=demain yesterday=hier sorry=pardon,désolé,désolée
        rather=plutôt tried=essayé cancelled=annulé,annulée thanks=merci mister=monsieur missus=madame,mme
        dr=docteur before=avant after=après""",
        r"pas de (?:problème|souci)|n'(?:oubliez|hésitez) pas|ne vous inquiétez pas|de rien",
        (
            # "ne ... pas" is one negation, so that "pas disponible" is not found to be negated twice.
            (r"\bn(?:e |')(?=(?:\S+ ){1,3}(?:pas|jamais|aucune?|rien)\b)", ""),
            (r"\bn'", "ne "),
            (r"\baujourd'hui\b", "aujourdhui"),
            (r"\bpremier\b", "1"),
            (r"\bzéro\b(?! virgule)", "0"),
        ),
        "rendez|reservation|consultation|table|commande|paiement|remboursement|ordonnance|demande|message|compte",
    ),
    Language(
        "de",
        "de_DE-thorsten-medium",
        r"\w*ge\w{3,}t|\w+(?:iert|igt)|fertig|bereit",
        "montag dienstag mittwoch donnerstag freitag samstag sonntag",
        "januar februar märz april mai juni juli august september oktober november dezember",
        """not=nicht,nie,niemals,nichts,niemand,weder,kein,keine,keinen,keinem,keiner,keines without=ohne
        failed=fehlgeschlagen,unmöglich""",
        """the=der,die,das,den,dem a=ein,eine,einen,einem,einer to=zu,zum,zur,auf at=um on=am in=im for=für
        with=mit,bei from=von,vom and=und or=oder but=aber,sondern because=weil,denn if=wenn,falls,ob,sobald
        until=bis except=außer,statt that=dass is=ist,sind was=wurde has=hat,habe,haben be=werden,wird i=ich
        we=wir it=es you=sie your=ihr,ihre,ihren today=heute tomorrow=morgen yesterday=gestern
        sorry=entschuldigung mean=meine maybe=vielleicht tried=versucht cancelled=storniert,abgesagt
        please=bitte thanks=danke mister=herr,herrn missus=frau dr=doktor before=vor after=nach""",
        r"kein problem|keine (?:sorge|ursache)|vergessen sie (?:bitte )?nicht",
        ((r"\bsonnabend\b", "Samstag"), (r"\b(?:eins|erste[nmr]?)\b", "1"), (r"\bnull\b(?! komma)", "0")),
        r"\w*(?:termin|buchung|reservierung|tisch|bestellung|zahlung|erstattung|rezept|antrag|nachricht|konto)",
    ),
    Language(
        "pt",
        "pt_BR-faber-medium",
        r"\w{2,}[ai]d[oa]s?|feit[oa]|pront[oa]",
        "segundafeira terçafeira quartafeira quintafeira sextafeira sábado domingo",
        "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
        "not=nunca,jamais,nem,nenhum,nenhuma,nada,ninguém no=não without=sem failed=falhou,impossível",
        """the=o,os,a a=um,uma of=de,do,da to=ao at=às in=em,no,na for=para,por with=com from=desde and=e
        or=ou but=mas,porém because=porque,pois if=se,quando,caso until=até except=exceto that=que
        is=está,estão,são,fica was=foi,era,ficou has=tem,temos been=sido be=ser,será i=eu you=você
        your=seu,sua today=hoje tomorrow=amanhã yesterday=ontem sorry=desculpe,perdão mean=digo maybe=talvez
        tried=tentei cancelled=cancelada,cancelado thanks=obrigado,obrigada mister=sr,senhor
        missus=sra,senhora dr=doutor,doutora,dra before=antes after=depois""",
        r"não (?:há problema|tem problema|se preocupe|(?:se )?esqueça)|sem problemas?|de nada",
        (
            # These days are named by ordinal numbers, and must not be read as numbers.
            (r"\b(segunda|ter[çc]a|quarta|quinta|sexta)(?:[ -]feira)?\b", r"\1feira"),
            (r"\bé\b", "está"),  # without its accent it would be "and"
            (r"\bprimeiro(?= de)", "1"),
            (r"\bzero\b(?! vírgula)", "0"),
        ),
        "consulta|reserva|marcacao|agendamento|mesa|pedido|pagamento|reembolso|receita|mensagem|conta",
    ),
]
LANGUAGES: dict[str, Language] = {language.code: language for language in _ALL}
ENGLISH = LANGUAGES["en"]

# A negation in any of these languages blocks a pass, whichever language the call is thought to be in.
ANY_NEGATION = _entries(" ".join(language.negations for language in _ALL))

_COMMON_ENGLISH = set(
    """the a an of to at in on for with from and or but if is are was has have i we you your it that this not
    no me my he do as am be um once so will can please thanks sorry what which""".split()
    + WEEKDAYS
    + MONTHS
)
_SAMPLE = 2000  # characters from which the language is guessed


def language_of(text: str, code: str | None = None) -> Language:
    """The language with that code. Without one, the language that knows most of the words, or English."""
    if code in LANGUAGES:
        return LANGUAGES[code]
    words = re.findall(r"[^\W\d]{2,}", text[:_SAMPLE].lower())

    def evidence_for(language: Language) -> int:
        """Short words such as "com" and "em" turn up in English too, so one of them is not enough."""
        known = _COMMON_ENGLISH if language is ENGLISH else language.glossary
        own = (word for word in words if folded(word) in known or alpha2digit(word, language.code, 0) != word)
        return sum(1 + (len(word) > 3) for word in own) + (language is ENGLISH)

    guess = max(_ALL, key=evidence_for)
    # "No" negates in Spanish and means "in the" in Portuguese, so a guess must be sure before it drops it.
    is_unsure = guess.code == "pt" and "no" in words and not re.search("[ãõçê]|-feira", text.lower())
    return LANGUAGES["es"] if is_unsure else guess
