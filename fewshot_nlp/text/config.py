from pydantic import Field

from fewshot_nlp.encoders.config import PretrainedConfig

SIMILARITY_MODEL = "sentence-transformers/paraphrase-MiniLM-L3-v2"


class SentenceConfig(PretrainedConfig):
    max_tokens: int | None = Field(None, ge=4)
    """Longer texts keep their first and last tokens, half each. Default: the model's own limit."""
    token_dropout: float = Field(0.0, ge=0, lt=1)
    """Share of its tokens that each training text loses."""


class BiLSTMConfig(PretrainedConfig):
    vectors: str = SIMILARITY_MODEL
    """The model whose tokenizer and word-piece vectors are used. The vectors are not trained."""
    max_tokens: int = Field(192, ge=2)
    """Longer texts keep their first and last tokens, half each."""
    hidden: int = Field(128, ge=1)
    """LSTM units in each direction."""
    attention: int = Field(64, ge=1)
    """Width of the self-attention layer."""
    dropout: float = Field(0.2, ge=0, lt=1)
    """Share of the word vectors' dimensions that each training text loses."""
