"""The exception and the warning that discerna raises."""

from discerna.core.messages import Message, Text


class DiscernaError(ValueError):
    """Invalid input. The message names the location, the cause and the remedy.

    Parameters
    ----------
    message : str or Template
        The description. A template string may refer to options, as in ``t"Give {Option('label')}."``.

    Attributes
    ----------
    message : str
        The description, with options spelled as Python keywords.
    parameters : tuple of str
        The names of the options that the message refers to.

    Examples
    --------
    >>> import discerna
    >>> try:
    ...     discerna.compare("example:iris", repeats=0)
    ... except discerna.DiscernaError as error:
    ...     print(error.parameters)
    ('repeats',)
    """

    def __init__(self, message: Text) -> None:
        self.message = Message(message)
        self.parameters = self.message.option_names
        super().__init__(self.message)


class Notice(UserWarning):
    """A decision that discerna made automatically and that the user should know about.

    Examples
    --------
    >>> import warnings, discerna
    >>> with warnings.catch_warnings(action="ignore", category=discerna.Notice):
    ...     model = discerna.LDA().fit([[1, 2], [2, 1], [7, 9], [8, 7]], list("aabb"))
    """
