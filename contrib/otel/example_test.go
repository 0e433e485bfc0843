package otel_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/superstep/superstep/checkpoint"
	"github.com/superstep/superstep/contrib/otel"
	"github.com/superstep/superstep/graph"
	"github.com/superstep/superstep/hitl"
	"github.com/superstep/superstep/state"
)

func ExampleInstrument() {
	ctx, exporter := context.Background(), tracetest.NewInMemoryExporter()
	traces, meters := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter)), sdkmetric.NewMeterProvider()

	approve := hitl.NewQuestion[string, bool]("approve")
	builder := graph.New().AddEdge(graph.Start, "pay").AddEdge("pay", graph.End).
		AddNode("pay", func(ctx context.Context, _ state.Snapshot) (state.Update, error) {
			_, err := approve.Ask(ctx, "Pay the invoice?")
			return nil, err
		})
	g, err := builder.Compile(
		graph.WithName("billing"),
		graph.WithCheckpointer(checkpoint.NewMemory()),
		otel.Instrument(otel.WithTracerProvider(traces), otel.WithMeterProvider(meters)),
	)
	if err != nil {
		log.Fatal(err)
	}

	thread := g.Thread("invoice-7")
	_, err = thread.Invoke(ctx, nil)
	if paused, ok := errors.AsType[*graph.Paused](err); ok {
		_, err = thread.Resume(ctx, approve.Answer(paused.Interrupts[0].ID, true))
	}
	if err != nil {
		log.Fatal(err)
	}
	for _, span := range exporter.GetSpans() {
		fmt.Printf("%s, links: %d\n", span.Name, len(span.Links))
	}
	// Output:
	// node pay, links: 0
	// invoke_workflow billing, links: 0
	// node pay, links: 1
	// invoke_workflow billing, links: 1
}

func ExampleWithContent() {
	exporter := tracetest.NewInMemoryExporter()
	traces := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
	g, err := graph.New().AddEdge(graph.Start, "pay").AddEdge("pay", graph.End).
		AddNode("pay", func(context.Context, state.Snapshot) (state.Update, error) {
			return nil, errors.New("card 4242 was declined")
		}).Compile(otel.Instrument(otel.WithTracerProvider(traces)))
	if err != nil {
		log.Fatal(err)
	}
	verbose := g.With(otel.Instrument(otel.WithTracerProvider(traces), otel.WithContent(otel.Prompts, otel.ErrorTexts)))

	for _, g := range []*graph.Graph{g, verbose} {
		exporter.Reset()
		_, _ = g.Invoke(context.Background(), nil)
		fmt.Println(exporter.GetSpans()[0].Status.Description)
	}
	// Output:
	// _OTHER
	// card 4242 was declined
}
