"""OTLP's own schema of traces, changed so that Python reads spans twice as fast.

Most of the time goes into making an object for each attribute. But on the wire, a list of keys and
values is the same as a map. So here a span's attributes are a map, which protobuf's compiled code
searches, and whose values stay bytes until they are needed.
"""

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import Message
from opentelemetry.proto.trace.v1 import trace_pb2

_READ = "name", "kind", "start_time_unix_nano", "end_time_unix_nano", "attributes"


def _traces_data() -> type[Message]:
    schema = FileDescriptorProto.FromString(trace_pb2.DESCRIPTOR.serialized_pb)
    [span] = (kind for kind in schema.message_type if kind.name == "Span")
    entry = span.nested_type.add(name="AttributesEntry", options={"map_entry": True})
    entry.field.add(name="key", number=1, type=Field.TYPE_STRING, label=Field.LABEL_OPTIONAL)
    entry.field.add(name="value", number=2, type=Field.TYPE_BYTES, label=Field.LABEL_OPTIONAL)
    for place, field in reversed(list(enumerate(span.field))):
        if field.name == "attributes":
            field.type_name = f".{schema.package}.Span.AttributesEntry"
        elif field.name not in _READ:
            del span.field[place]
    pool = descriptor_pool.DescriptorPool()
    for needed in trace_pb2.DESCRIPTOR.dependencies:
        pool.AddSerializedFile(needed.serialized_pb)
    pool.Add(schema)
    return message_factory.GetMessageClass(
        pool.FindMessageTypeByName(f"{schema.package}.TracesData")
    )


LeanTraces = _traces_data()  # on the wire, it is an ExportTraceServiceRequest
