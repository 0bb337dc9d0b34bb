package crew_test

import (
	"errors"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast/holdfast/storage/crew"
)

type worker = crew.Worker[*atomic.Bool]

// walk visits a binary tree whose nodes are numbered from 1 to 255.
func walk(t *testing.T, workers int, visit func(w *worker, node int) error) error {
	tools := make([]*atomic.Bool, workers)
	for i := range tools {
		tools[i] = new(atomic.Bool)
	}
	var task func(node int) crew.Task[*atomic.Bool]
	task = func(node int) crew.Task[*atomic.Bool] {
		return func(w *worker) error {
			if err := visit(w, node); err != nil || node >= 128 {
				return err
			}
			group := w.Group(false)
			group.Go(task(2 * node))
			group.Go(task(2*node + 1))
			return group.Wait()
		}
	}
	return crew.Run(t.Context(), tools, task(1))
}

func TestTasksRunInParallelAndNeverShareTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var visits atomic.Int64
		began := time.Now()
		err := walk(t, 4, func(w *worker, _ int) error {
			if w.Tools.Swap(true) {
				return errors.New("the tools are in use")
			}
			visits.Add(1)
			time.Sleep(time.Second)
			w.Tools.Store(false)
			return nil
		})
		if err != nil || visits.Load() != 255 || time.Since(began) > 128*time.Second {
			t.Errorf("%d visits in %s: %v", visits.Load(), time.Since(began), err)
		}
	})
}

func TestOneWorkerKeepsProgramOrderAndStopsAtAnError(t *testing.T) {
	var order []int
	failure := errors.New("failure")
	err := walk(t, 1, func(_ *worker, node int) error {
		if order = append(order, node); node == 65 {
			return failure
		}
		return nil
	})
	if !errors.Is(err, failure) || !slices.Equal(order, []int{1, 2, 4, 8, 16, 32, 64, 128, 129, 65}) {
		t.Error(order, err)
	}
}

func TestTasksThatAreHandedOnKeepEveryWorkerBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		err := crew.Run(t.Context(), make([]struct{}, 2), func(w *crew.Worker[struct{}]) error {
			group := w.Group(false)
			for _, seconds := range []int{1, 5, 1, 1, 1, 1} {
				group.Hand(func(*crew.Worker[struct{}]) error { time.Sleep(time.Duration(seconds) * time.Second); return nil })
			}
			return group.Wait()
		})
		if err != nil || time.Since(began) != 5*time.Second {
			t.Errorf("it took %s: %v", time.Since(began), err)
		}
	})
}

func TestSpareProcessorsGoWithTheirLastUser(t *testing.T) {
	t.Setenv("GOMAXPROCS", strconv.Itoa(runtime.GOMAXPROCS(0))) // -cpu may have set it
	usual := runtime.GOMAXPROCS(0)
	endFirst, endSecond := crew.SpareProcessors(), crew.SpareProcessors()
	endFirst()
	meanwhile := runtime.GOMAXPROCS(0)
	if endSecond(); meanwhile != usual+2 || runtime.GOMAXPROCS(0) != usual {
		t.Errorf("%d processors became %d, and then %d", usual, meanwhile, runtime.GOMAXPROCS(0))
	}
}
