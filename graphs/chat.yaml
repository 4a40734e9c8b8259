# Use it for a conversation in which the model may call tools. Extend it, and add tools and rules.
# You supply a model, and any tools. To give it your own instructions, set `nodes.think.prompt`.
# A turn costs a model call for each batch of calls, one for the reply, and sometimes a summary.
# Every ending has a `reply`, and the next turn knows what was called and said, or that it was cut.
version: 1
name: chat
description: Talk with a person, call tools for them, and remember the conversation.

needs: [...]
models:
  default: {data_limit: 20000}

input:
  messages:
    type: messages
    description: What the user has just said. An app may pass its whole conversation.
  max_turns:
    type: int
    default: 10
    minimum: 1
    maximum: 30
    description: How often the model may think about one message.
  memory_limit:
    type: int
    default: 16000
    minimum: 1
    description: Tokens of conversation, past which the older turns are summarised.

state:
  history: "[]"
keep: [history]

nodes:
  listen:
    role: observer
    uses: ../nodes/working_memory.py:hear
    with: {history: state.history, messages: input.messages, limit: input.memory_limit}
  heard: {role: controller}
  summarise:
    role: observer
    prompt: {file: ../nodes/prompts/chat/summarise.md}
    messages: [{role: "'user'", content: listen.older}]
  forget: {role: controller}

  turn: {role: controller}
  think:
    role: planner
    prompt: {file: ../nodes/prompts/chat/think.md}
    messages: state.history
    max_steps: 5
  choose: {role: controller}
  act: {role: executor}
  settle: {role: controller}

edges:
  listen: heard
  heard:
    - escalate: failed
      catch: any
      output: &sorry {reply: "'Sorry, something went wrong on my side. Please try again.'"}
    - {branch: summarise, when: listen.older, set: {history: listen.all}}
    - {continue: turn, set: {history: listen.all}}
  summarise: forget
  forget:
    - {continue: turn, catch: any}  # With no summary, nothing is forgotten.
    - continue: turn
      set:
        history: >-
          [{'role': 'user', 'content': 'What do you remember of our conversation?'},
           {'role': 'assistant', 'content': summarise}] + listen.recent

  turn:
    - {continue: think, max: input.max_turns}
    - escalate: out_of_turns
      output: {reply: "'Sorry, I could not finish that. Shall I go on?'"}

  think: choose
  choose:
    - {repair: think, catch: invalid, max: 3}
    - escalate: model_failed
      catch: any
      when: "'act' in meta.visits"  # Something may have been done, so it is not to be tried again.
      output:
        reply: "'Sorry, something went wrong on my side after I had begun. Ask me what was done.'"
    - {escalate: model_failed, catch: any, output: *sorry}
    - {continue: act, when: think.steps}
    - {stop: answered, set: &said {history: think.messages}, output: {reply: think.answer}}

  act: settle
  settle:
    - escalate: unknown_outcome
      catch: unknown_outcome
      set: *said
      output:
        reply: "'I cannot tell whether that went through, so a person will have to check it.'"
    - {retry: act, catch: transient, max: 2, backoff: 0.5}
    - {continue: turn, catch: [any, rejected], set: *said}
    - {continue: turn, set: *said}

budget:
  output: {reply: "'Sorry, that was more than I can do at once.'"}
