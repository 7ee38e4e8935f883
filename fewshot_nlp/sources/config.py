from fewshot_nlp.options import Section


class DataConfig(Section):
    name: str
    """A name from `fsl list`."""
    dir: str | None = None
    """Folder that holds the benchmarks, one subfolder each. Default: FSL_DATA_DIR, else download."""
    text_column: str | None = None
    """The column of texts. Default: found from the data."""
    image_column: str | None = None
    """The column of images. Default: found from the data."""
    label_column: str | None = None
    """The column of labels. Default: found from the data."""
    group_column: str | None = None
    """A column of tasks or domains. An episode's classes all come from one group."""
