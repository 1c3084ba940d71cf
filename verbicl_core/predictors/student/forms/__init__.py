"""The student for logical forms: a semantic parser whose grammar and lexicon are induced from the labels.

productions.py and values.py take a form apart, and grammar.py counts how the parts fit. reading.py, alignment.py and
lexicon.py learn which words call for which parts. features.py and search.py parse, and parser.py joins all these.
"""

from verbicl_core.predictors.student.forms.student import FormStudent

__all__ = ["FormStudent"]
