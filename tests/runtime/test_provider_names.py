"""A model's span names its provider as OpenTelemetry's conventions do."""

import pytest
from langchain_core.language_models import FakeListChatModel
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from rolegraph import load

GRAPH = {"nodes": {"say": {"role": "observer", "prompt": "Hi."}}, "edges": {"say": {"stop": "ok"}}}


@pytest.mark.parametrize(
    ("prefix", "kind", "conventional"),
    [
        ("openai:", "langchain_openai.ChatOpenAI", "openai"),
        ("anthropic:", "langchain_anthropic.ChatAnthropic", "anthropic"),
        ("azure_openai:", "langchain_openai.AzureChatOpenAI", "azure.ai.openai"),
        ("azure_ai:", "langchain_azure_ai.AzureAIOpenAIApiChatModel", "azure.ai.inference"),
        ("bedrock_converse:", "langchain_aws.ChatBedrockConverse", "aws.bedrock"),
        ("google_genai:", "langchain_google_genai.ChatGoogleGenerativeAI", "gcp.gemini"),
        ("google_vertexai:", "langchain_google_vertexai.ChatVertexAI", "gcp.vertex_ai"),
        ("ibm:", "langchain_ibm.ChatWatsonx", "ibm.watsonx.ai"),
        ("mistralai:", "langchain_mistralai.ChatMistralAI", "mistral_ai"),
        ("xai:", "langchain_xai.ChatXAI", "x_ai"),
        ("ollama:", "langchain_ollama.ChatOllama", "ollama"),
    ],
)
def test_a_provider_has_one_name_however_its_model_is_given(
    prefix, kind, conventional, monkeypatch
):
    module, name = kind.split(".")
    model = type(name, (FakeListChatModel,), {"__module__": module})(responses=["Hello."])
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    monkeypatch.setattr("langchain.chat_models.init_chat_model", lambda *_, **__: model)
    for given in (f"{prefix}m", "m", model):
        assert load(GRAPH, model=given).run().status == "done"
    names = [span.attributes.get("gen_ai.provider.name") for span in exporter.get_finished_spans()]
    assert list(filter(None, names)) == [conventional] * 3
