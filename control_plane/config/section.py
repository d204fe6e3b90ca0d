"""What every section of the config has in common."""

from pydantic import BaseModel, ConfigDict

MIB = 1 << 20


class Section(BaseModel):
    """Each field's docstring is its entry in the configuration reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)
